subdir('unit')
subdir('cli')
if get_option('fuzzers')
  subdir('fuzz')
endif
