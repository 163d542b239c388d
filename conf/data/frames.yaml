_target_: zoo.datamodules.frames.FrameData
path: null # a folder with cell/ and empty/; by default, simulated frames
group: auto
classes: null
simulated_frames: 2000
balance: 1.0
batch_size: 64
