# Gives each encoder and decoder a GPU. Nothing in Plexus uses one yet.
gpu:
  pods:
    nodeSelector:
      nvidia.com/gpu.present: "true"
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
encoder:
  gpus: 1
decoder:
  gpus: 1
