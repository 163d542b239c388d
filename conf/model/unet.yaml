_target_: zoo.models.unet.UNet
widths: [32, 48, 64, 128] # channels at 1/2, 1/4, ... of the resolution
