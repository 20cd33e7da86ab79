cmocka = dependency('cmocka', required: false)

# NAME: the sources that test_NAME.c needs besides those of `cubby` and the monitor.
unit_tests = {
  'byte_range': [],
  'connect_frame': [],
  'interpreter': files('../../src/guest/frames.c'),
  'edit': files('../../src/guest/search_glob.c'),
  'filter': [],
  'mcp': [],
  'gateway_parsers': [],
  'images': [],
  'message': [],
  'monitor': [],
  'policy': [],
  'pool_size': [],
  'readiness': [],
  'rewrite': [],
  'store': [],
  'multipart': [],
  'dockerfile': [],
  'path': [],
  'text': [],
  'output': files('../../src/guest/output.c'),
}

if cmocka.found()
  foreach name, sources : unit_tests
    program = executable(
      'test_' + name,
      'test_@0@.c'.format(name),
      sources,
      include_directories: includes,
      link_with: [cubby_parts, monitor_parts, common],
      dependencies: [cmocka, cubby_libraries, monitor_libraries],
      build_by_default: false,
    )
    test(name, program, timeout: 120)
  endforeach
endif
