plexus_test(tokenizer SOURCES tokenizer_test.cc DEPS plexus_tokenizer)

add_executable(tokenizer_driver driver.cc)
target_link_libraries(tokenizer_driver PRIVATE plexus_gguf plexus_tokenizer)
