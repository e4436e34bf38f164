# Gives each encoder and decoder a GPU.
gpu:
  device: cuda
  pods:
    # Built with `--target cuda`.
    image: {tag: 0.1.0-cuda}
    nodeSelector:
      nvidia.com/gpu.present: "true"
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
encoder:
  gpus: 1
decoder:
  gpus: 1
