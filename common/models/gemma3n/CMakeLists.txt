plexus_library(gemma3n
  SOURCES altup.cc altup_stack.cc audio_tower.cc embedder.cc laurel.cc mobile_blocks.cc
          vision_tower.cc
  PUBLIC plexus_layers)
