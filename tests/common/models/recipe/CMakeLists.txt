plexus_test(recipe SOURCES recipe_test.cc DEPS plexus_recipe)
