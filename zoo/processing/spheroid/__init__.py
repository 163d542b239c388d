"""How a spheroid's U-Net is applied to a picture of a well."""
