_target_: zoo.datamodules.channel.ChannelData
path: null # outlined frames, laid out as for data=segmentation; by default, simulated ones alone
annotations: null
channel: null
group: auto
batch_size: 16
steps_per_epoch: 50
simulated_share: 0.5 # of the training views, beside your own
