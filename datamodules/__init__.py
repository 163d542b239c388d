"""One LightningDataModule for each modality. Import them as ``zoo.datamodules``."""
