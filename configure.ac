AC_PREREQ([2.69])
AC_INIT([perfjoule], [2.0.0])
AC_CONFIG_SRCDIR([src/collectd/plugin.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
dnl Not config.h: collectd's headers have one of their own.
AC_CONFIG_HEADERS([pj_config.h])

AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG

AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([perfjoule runs on Linux only])])

dnl PJ_MISSING(what, Debian's package, Fedora's package, another way out)
AC_DEFUN([PJ_MISSING],
    [AC_MSG_ERROR([$1 was not found: install $2 (Debian) or $3 (Fedora)$4])])

dnl collectd has no .pc file, and only Debian packages its headers. In a source tree that was never
dnl configured they have no config.h, so these flags say what it would on Linux.
AC_ARG_VAR([COLLECTD_CFLAGS], [compiler flags for collectd's headers])
AC_ARG_WITH([collectd-source],
    [AS_HELP_STRING([--with-collectd-source=DIR], [take collectd's headers from its source tree])],
    [AS_IF([test ! -f "$withval/src/daemon/plugin.h"],
         [AC_MSG_ERROR([$withval has no src/daemon/plugin.h: give --with-collectd-source the top of collectd's unpacked source])])
     collectd_src=$(cd "$withval/src" && pwd)
     COLLECTD_CFLAGS="-DPJ_COLLECTD_SOURCE -isystem $collectd_src -isystem $collectd_src/daemon"
     AS_IF([test ! -f "$collectd_src/config.h"],
         [COLLECTD_CFLAGS="$COLLECTD_CFLAGS -UHAVE_CONFIG_H -DDATA_MAX_NAME_LEN=128"
          COLLECTD_CFLAGS="$COLLECTD_CFLAGS -DHAVE_DIRENT_H -DHAVE_ENDIAN_H -DHAVE_SYS_TIME_H"])],
    [: ${COLLECTD_CFLAGS="-isystem /usr/include/collectd"}])
AC_ARG_WITH([collectd],
    [AS_HELP_STRING([--without-collectd], [leave out the plugin, and build only the command])])
AS_IF([test "$with_collectd" != no], [
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -DHAVE_CONFIG_H $COLLECTD_CFLAGS -w"
    AC_MSG_CHECKING([for collectd's plugin API])
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/src/collectd/daemon.h"]])], [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([collectd's plugin API was not found: install collectd-dev (Debian), or unpack collectd's source and pass --with-collectd-source=DIR, or pass --without-collectd])])
    CPPFLAGS=$saved_CPPFLAGS
])
AM_CONDITIONAL([WITH_COLLECTD], [test "$with_collectd" != no])

PKG_CHECK_MODULES([CGROUP], [libcgroup],
    [AC_DEFINE([HAVE_LIBCGROUP], [1], [libcgroup finds cgroup v1's mount.])],
    [AC_MSG_NOTICE([libcgroup is not found, so cgroup v1 is found by mountinfo alone])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
    [PJ_MISSING([Jansson], [libjansson-dev], [jansson-devel])])
PKG_CHECK_MODULES([CURSES], [ncurses], [],
    [PJ_MISSING([ncurses], [libncurses-dev], [ncurses-devel])])
AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h], [],
    [PJ_MISSING([libpfm4], [libpfm4-dev], [libpfm-devel])])
AC_CHECK_LIB([pfm], [pfm_get_os_event_encoding], [AC_SUBST([PFM_LIBS], [-lpfm])],
    [PJ_MISSING([libpfm4], [libpfm4-dev], [libpfm-devel])])
AC_CHECK_DECL([csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
    [PJ_MISSING([libcsv], [libcsv-dev], [libcsv-devel])], [[#include <csv.h>]])
PKG_CHECK_MODULES([MD], [libmd], [], [PJ_MISSING([libmd], [libmd-dev], [libmd-devel])])
AC_CHECK_FUNC([strerrordesc_np], [], [AC_MSG_ERROR([perfjoule needs glibc 2.32 or later])])

AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf], [leave out the BPF engine])], [], [with_bpf=yes])
AC_ARG_VAR([CLANG], [the compiler for the BPF program])
AC_ARG_VAR([BPFTOOL], [bpftool, which embeds the BPF program])
AS_IF([test "$with_bpf" != no], [
    PKG_CHECK_MODULES([BPF], [libbpf >= 1.0], [],
        [PJ_MISSING([libbpf], [libbpf-dev], [libbpf-devel], [, or pass --without-bpf])])
    AC_PATH_PROG([CLANG], [clang])
    AS_IF([test -z "$CLANG"], [PJ_MISSING([clang], [clang], [clang], [, or pass --without-bpf])])
    AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])
    AS_IF([test -z "$BPFTOOL"],
        [PJ_MISSING([bpftool], [bpftool], [bpftool], [, or pass --without-bpf])])
    dnl For the BPF target, clang does not look where Debian keeps <asm/types.h>.
    AC_SUBST([BPF_INCLUDES], ["-idirafter /usr/include/$($CLANG -dumpmachine | sed 's/-\(pc\|unknown\)-/-/')"])
])
AM_CONDITIONAL([WITH_BPF], [test "$with_bpf" != no])

dnl PJ_OPTIONAL(VARIABLE, name, module, what it is for, Debian's package, Fedora's package)
AC_DEFUN([PJ_OPTIONAL], [
    AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [leave out $4])], [], [with_$2=check])
    AS_IF([test "$with_$2" != no], [PKG_CHECK_MODULES([$1], [$3],
        [AC_DEFINE([HAVE_$1], [1], [Whether there is $2.])],
        [AS_IF([test "$with_$2" = yes], [PJ_MISSING([$2], [$5], [$6])])
         AC_MSG_WARN([building without $4: install $5 (Debian) or $6 (Fedora) for it])])])])
PJ_OPTIONAL([LIBCURL], [libcurl], [libcurl >= 7.66], [Kubernetes and Redfish],
    [libcurl4-openssl-dev], [libcurl-devel])
PJ_OPTIONAL([SQLITE], [sqlite], [sqlite3 >= 3.25], [the ledger], [libsqlite3-dev], [sqlite-devel])
PJ_OPTIONAL([MICROHTTPD], [libmicrohttpd], [libmicrohttpd >= 0.9.71], [Listen],
    [libmicrohttpd-dev], [libmicrohttpd-devel])

AC_SEARCH_LIBS([dlopen], [dl])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl collectd's own directory, unless a prefix says that nothing is to go outside it.
AC_ARG_WITH([plugindir],
    [AS_HELP_STRING([--with-plugindir=DIR], [where perfjoule.so goes @<:@collectd's@:>@])],
    [plugindir=$withval],
    [plugindir='${libdir}/collectd'
     AS_CASE([$prefix], [NONE|/usr],
         [for dir in /usr/lib/collectd /usr/lib64/collectd; do
              AS_IF([test -d "$dir"], [plugindir=$dir])
          done])])
AC_SUBST([plugindir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
WARNINGS="-Wall -Wextra -Wno-unused-parameter -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla"
WARNINGS="$WARNINGS -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([assertions],
    [AS_HELP_STRING([--enable-assertions], [abort if an invariant breaks; for tests only])])
AS_IF([test "$enable_assertions" = yes], [AC_SUBST([ASSERTIONS], [-DPJ_ASSERTIONS])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
