# Build it from the tarball of `make dist`: rpmbuild -tb perfjoule-VERSION.tar.gz
# Fedora and RHEL package no headers of collectd's, so its source tarball must lie beside that one.
# Where there is no collectd, add --without collectd.
%{!?collectd_version:%global collectd_version 5.12.0}
%bcond_without bpf
%bcond_without collectd

Name:           perfjoule
Version:        2.0.0
Release:        1%{?dist}
Summary:        CPU counters and joules for each container, through collectd
License:        MIT
Source0:        %{name}-%{version}.tar.gz
%if %{with collectd}
Source1:        https://github.com/collectd/collectd/releases/download/collectd-%{collectd_version}/collectd-%{collectd_version}.tar.bz2
%endif

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  bzip2
BuildRequires:  libcsv-devel
BuildRequires:  libmd-devel
BuildRequires:  libpfm-devel
BuildRequires:  pkgconfig(jansson) >= 2.11
BuildRequires:  pkgconfig(libcurl) >= 7.66
BuildRequires:  pkgconfig(libmicrohttpd) >= 0.9.71
BuildRequires:  pkgconfig(sqlite3) >= 3.25
%if 0%{?rhel} < 9
BuildRequires:  pkgconfig(libcgroup)
%endif
BuildRequires:  pkgconfig(ncurses)
%if %{with bpf}
BuildRequires:  bpftool
BuildRequires:  clang
BuildRequires:  pkgconfig(libbpf) >= 1.0
%endif
%if %{with collectd}
Suggests:       collectd%{?_isa}
Conflicts:      collectd < 5.12
%endif

%description
A collectd plugin that counts perf events for each container, virtual machine
and service, and shares the energy that the processor measures among them.

The perfjoule command says what a host can count, shows the same figures in a
live table, and measures a single run. It can also serve Prometheus without
collectd. Grafana dashboards and recipes for Graphite, InfluxDB and Prometheus
are included.

%prep
%setup -q
%if %{with collectd}
mkdir collectd-source
tar -xf %{SOURCE1} -C collectd-source --strip-components=1
%endif

%build
%configure --with-plugindir=%{_libdir}/collectd %{!?with_bpf:--without-bpf} \
    %{?with_collectd:--with-collectd-source=collectd-source} %{!?with_collectd:--without-collectd}
%make_build

%install
%make_install

%files
%license COPYING
%doc README.md docs/*.md docs/*.png docs/reference
%{_bindir}/perfjoule
%if %{with collectd}
%{_libdir}/collectd/perfjoule.so
%endif
%{_prefix}/lib/systemd/system/perfjoule.service
%{_datadir}/perfjoule/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/perfjoule
%{_mandir}/man1/perfjoule.1*
%{_mandir}/man5/collectd-perfjoule.5*

%changelog
* Fri Jan 01 2027 The perfjoule authors <maintainers@users.noreply.perfjoule.example> - 2.0.0-1
- See upgrading.md for what is new, and what to do.
