plexus_library(gguf
  SOURCES cursor.cc decoder.cc file.cc file_names.cc gguf.cc projector.cc tensor_names.cc
          tokenizer_json.cc vocabulary.cc
  PUBLIC plexus_checkpoint)
