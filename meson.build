project(
  'cubby',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCUBBY_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-fcf-protection=full',
    '-mbranch-protection=standard',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
  ),
  # What this one finds depends on the optimiser, and the cuts that it warns of are meant.
  cc.get_supported_arguments('-Wno-format-truncation', '-Wno-stringop-truncation'),
  language: 'c',
)
# It takes the optimiser, and would hide the calls that it checks from the sanitizers.
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')

includes = include_directories('src')
threads = dependency('threads')
libarchive_headers = dependency('libarchive').partial_dependency(compile_args: true) # see base/libarchive.h
# See base/libcurl.h. Its file's name differs with the TLS library that it was built for.
libcurl = dependency('libcurl')
libcurl_file = run_command(
  'sh',
  '-c', 'readelf --dynamic "$0/libcurl.so" | grep SONAME | grep -o "libcurl[^]]*"',
  libcurl.get_variable('libdir'),
  check: true,
).stdout().strip()
libcurl_headers = declare_dependency(
  compile_args: '-DLIBCURL_FILE="@0@"'.format(libcurl_file),
  dependencies: libcurl.partial_dependency(compile_args: true),
)
cubby_libraries = [
  threads,
  dependency('gnutls'),
  dependency('jansson'),
  libarchive_headers,
  libcurl_headers,
  dependency('libmicrohttpd'),
  dependency('libpq').partial_dependency(compile_args: true), # see store/libpq.h
  dependency('nettle'),
  dependency('sqlite3'),
  dependency('zlib'),
]
monitor_libraries = [
  threads,
  libarchive_headers,
  dependency('libmnl'),
  dependency('libnftnl'),
  dependency('libseccomp'),
]

# custom_target(input: FILES, output: 'SET.c', command: embed) compiles files into a program; see base/embedded.h.
embed_script = find_program('scripts/embed')
embed = ['sh', '-c', 'exec "$0" "$(basename "$1" .c)" "$@"', embed_script, '@OUTPUT@', '@INPUT@']

cubby_sources = []
subdir('console')
subdir('kernels')
subdir('templates')
subdir('src/base')
subdir('src/wire')
subdir('src/guest')
subdir('src/monitor')
subdir('src/gateway')
subdir('src/store')
subdir('src/sandbox')
subdir('src/template')
subdir('src/api')
subdir('src/cluster')
subdir('src/client')
subdir('src/mcp')
subdir('src/cli')

common = static_library('common', base_sources, wire_sources, include_directories: includes, dependencies: threads)
cubby_parts = static_library('parts', cubby_sources, include_directories: includes, dependencies: cubby_libraries)

cubby = executable(
  'cubby',
  'src/cli/main.c',
  include_directories: includes,
  link_with: [cubby_parts, common],
  dependencies: cubby_libraries,
  install: true,
)

if meson.can_run_host_binaries()
  custom_target(
    output: 'cubby.1',
    command: [cubby, 'help', '--man'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

install_data('LICENSE', 'README.md', install_dir: get_option('datadir') / 'doc/cubby')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/cubby')
install_subdir('examples', install_dir: get_option('datadir') / 'cubby', exclude_directories: ['demo/__pycache__'])
install_subdir('skills', install_dir: get_option('datadir') / 'cubby')

subdir('deploy')
subdir('libexec')
subdir('tests/unit')
subdir('tests/fuzz')
