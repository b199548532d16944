ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE $(ASSERTIONS) -I$(srcdir)/src -isystem generated \
	$(COLLECTD_CFLAGS) $(CGROUP_CFLAGS) $(JANSSON_CFLAGS) $(BPF_CFLAGS) $(CURSES_CFLAGS) \
	$(LIBCURL_CFLAGS) $(SQLITE_CFLAGS) $(MD_CFLAGS) $(MICROHTTPD_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARNINGS)

EXTRA_DIST = README.md src/collect/cpu/bpf/credit.bpf.c src/bill/html/style.css
CLEANFILES =

# The core, which both front ends drive.
noinst_LTLIBRARIES = libcore.la libcommand.la
libcore_la_LIBADD = $(CGROUP_LIBS) $(PFM_LIBS) $(JANSSON_LIBS) $(BPF_LIBS) $(LIBCURL_LIBS) $(SQLITE_LIBS) \
	$(MICROHTTPD_LIBS) -lm
libcore_la_SOURCES = \
	src/accounting/accounting.c src/accounting/accounting.h \
	src/accounting/accounts.c src/accounting/accounts.h \
	src/accounting/allocation.h \
	src/accounting/allocator.c src/accounting/allocator.h \
	src/accounting/calibration.c src/accounting/calibration.h \
	src/accounting/contention.c src/accounting/contention.h \
	src/accounting/curve.c src/accounting/curve.h \
	src/accounting/division.c src/accounting/division.h \
	src/accounting/estimate.c src/accounting/estimate.h \
	src/accounting/floors.c src/accounting/floors.h \
	src/accounting/grouper.c src/accounting/grouper.h \
	src/accounting/journal/journal.c src/accounting/journal/journal.h \
	src/accounting/journal/metered.c src/accounting/journal/metered.h \
	src/accounting/journal/payer.c src/accounting/journal/payer.h \
	src/accounting/journal/timeline.c src/accounting/journal/timeline.h \
	src/accounting/learning/factor.c src/accounting/learning/factor.h \
	src/accounting/learning/fit.c src/accounting/learning/fit.h \
	src/accounting/learning/floor.c src/accounting/learning/floor.h \
	src/accounting/learning/lag.c src/accounting/learning/lag.h \
	src/accounting/learning/model.c src/accounting/learning/model.h \
	src/accounting/learning/nnls.c src/accounting/learning/nnls.h \
	src/accounting/learning/trainer.c src/accounting/learning/trainer.h \
	src/accounting/link.c src/accounting/link.h \
	src/accounting/members.c src/accounting/members.h \
	src/accounting/pace.c src/accounting/pace.h \
	src/accounting/places.c src/accounting/places.h \
	src/accounting/portion.h \
	src/accounting/pricing.c src/accounting/pricing.h \
	src/accounting/processes.c src/accounting/processes.h \
	src/accounting/roster.c src/accounting/roster.h \
	src/accounting/rules/device.c src/accounting/rules/device.h \
	src/accounting/rules/rest.c src/accounting/rules/rest.h \
	src/accounting/rules/socket.c src/accounting/rules/socket.h \
	src/accounting/rules/step.c src/accounting/rules/step.h \
	src/accounting/sleeper.c src/accounting/sleeper.h \
	src/accounting/totals.c src/accounting/totals.h \
	src/accounting/values.c src/accounting/values.h \
	src/accounting/work.c src/accounting/work.h \
	src/base/array.c src/base/array.h \
	src/base/assert.h \
	src/base/cleanup.h \
	src/base/clock.h \
	src/base/cpuset.c src/base/cpuset.h \
	src/base/file.c src/base/file.h \
	src/base/http.c src/base/http.h \
	src/base/index.h \
	src/base/json.c src/base/json.h \
	src/base/log.c src/base/log.h \
	src/base/name.c src/base/name.h \
	src/base/shortage.h \
	src/base/sql.c src/base/sql.h \
	src/base/text.c src/base/text.h \
	src/base/thread.h \
	src/base/worker.c src/base/worker.h \
	src/collect/accelerator/accelerators.c src/collect/accelerator/accelerators.h \
	src/collect/accelerator/device.c src/collect/accelerator/device.h \
	src/collect/accelerator/drm.c \
	src/collect/accelerator/drm_cards.c src/collect/accelerator/drm_cards.h \
	src/collect/accelerator/drm_clients.c src/collect/accelerator/drm_clients.h \
	src/collect/accelerator/drm_openers.c src/collect/accelerator/drm_openers.h \
	src/collect/accelerator/nvml.c \
	src/collect/accelerator/nvml_api.h \
	src/collect/accelerator/nvml_library.c src/collect/accelerator/nvml_library.h \
	src/collect/accelerator/nvml_use.c src/collect/accelerator/nvml_use.h \
	src/collect/accelerator/vendor.h \
	src/collect/bmc/bmc.c src/collect/bmc/bmc.h \
	src/collect/bmc/chassis.c src/collect/bmc/chassis.h \
	src/collect/bmc/gauge.c src/collect/bmc/gauge.h \
	src/collect/bmc/ipmi.c \
	src/collect/bmc/protocol.h \
	src/collect/bmc/redfish.c \
	src/collect/bmc/search.c src/collect/bmc/search.h \
	src/collect/bmc/session.c src/collect/bmc/session.h \
	src/collect/bmc/watts.c src/collect/bmc/watts.h \
	src/collect/cgroups.c src/collect/cgroups.h \
	src/collect/collector.h \
	src/collect/counters.c src/collect/counters.h \
	src/collect/counting.c src/collect/counting.h \
	src/collect/cpu/backend.h \
	src/collect/cpu/cpustat.c \
	src/collect/cpu/engine.c src/collect/cpu/engine.h \
	src/collect/cpu/engine_options.h \
	src/collect/cpu/groups.c \
	src/collect/cpu/hotplug_canary.c src/collect/cpu/hotplug_canary.h \
	src/collect/cpu/process.c src/collect/cpu/process.h \
	src/collect/energy/choice.c src/collect/energy/choice.h \
	src/collect/energy/cray.c \
	src/collect/energy/discovery.c src/collect/energy/discovery.h \
	src/collect/energy/energy.c src/collect/energy/energy.h \
	src/collect/energy/hwmon.c \
	src/collect/energy/odometer.c src/collect/energy/odometer.h \
	src/collect/energy/powercap.c \
	src/collect/energy/rapl.c \
	src/collect/energy/sieve.c src/collect/energy/sieve.h \
	src/collect/energy/sensor.c src/collect/energy/sensor.h \
	src/collect/engine_choice.c src/collect/engine_choice.h \
	src/collect/guest.c src/collect/guest.h \
	src/collect/machine.c src/collect/machine.h \
	src/collect/metrics.c src/collect/metrics.h \
	src/collect/pidfile_watch.c src/collect/pidfile_watch.h \
	src/collect/remainder.c src/collect/remainder.h \
	src/collect/socket_counters.c src/collect/socket_counters.h \
	src/collect/target.c src/collect/target.h \
	src/collect/throttling.c src/collect/throttling.h \
	src/collect/uncore.c src/collect/uncore.h \
	src/collect/usage.c src/collect/usage.h \
	src/config/address.c src/config/address.h \
	src/config/event_list.c src/config/event_list.h \
	src/config/events_file.c src/config/events_file.h \
	src/config/grouping.c src/config/grouping.h \
	src/config/options.c src/config/options.h \
	src/config/selection.c src/config/selection.h \
	src/config/selector.c src/config/selector.h \
	src/config/setters.c src/config/setters.h \
	src/endpoint/columns.c src/endpoint/columns.h \
	src/endpoint/endpoint.c src/endpoint/endpoint.h \
	src/endpoint/label_text.c src/endpoint/label_text.h \
	src/endpoint/measures.c src/endpoint/measures.h \
	src/endpoint/page.c src/endpoint/page.h \
	src/endpoint/registry.c src/endpoint/registry.h \
	src/endpoint/scrapers.c src/endpoint/scrapers.h \
	src/endpoint/server.c src/endpoint/server.h \
	src/event/candidate.c src/event/candidate.h \
	src/event/code.h \
	src/event/encode.c src/event/encode.h \
	src/event/generic.c src/event/generic.h \
	src/event/pfm.c src/event/pfm.h \
	src/event/pmu.c src/event/pmu.h \
	src/event/syntax.c src/event/syntax.h \
	src/event/terms.c src/event/terms.h \
	src/host/files.c src/host/files.h \
	src/host/hotplug.c src/host/hotplug.h \
	src/host/kernel.c src/host/kernel.h \
	src/host/load.c src/host/load.h \
	src/host/privilege.c src/host/privilege.h \
	src/host/topology.c src/host/topology.h \
	src/inspect/accelerator_findings.c \
	src/inspect/diagnosis.c \
	src/inspect/energy_findings.c \
	src/inspect/finding.c src/inspect/finding.h \
	src/inspect/hazards.c \
	src/inspect/inspect.h \
	src/inspect/label_findings.c \
	src/inspect/ledger_findings.c \
	src/inspect/platform_findings.c \
	src/inspect/topics.h \
	src/ledger/file.c src/ledger/file.h \
	src/ledger/keeper.c src/ledger/keeper.h \
	src/ledger/prune.c src/ledger/prune.h \
	src/ledger/reader.c src/ledger/reader.h \
	src/ledger/schema.c src/ledger/schema.h \
	src/ledger/tables.c src/ledger/tables.h \
	src/ledger/version1.c src/ledger/version1.h \
	src/ledger/wal.c src/ledger/wal.h \
	src/ledger/writer.c src/ledger/writer.h \
	src/monitor/monitor.c src/monitor/monitor.h \
	src/monitor/monitor_private.h \
	src/monitor/news.c \
	src/monitor/open.c src/monitor/open.h \
	src/monitor/sinks.c src/monitor/sinks.h \
	src/output/series.c src/output/series.h \
	src/perf/group.c src/perf/group.h \
	src/perf/layout.h \
	src/perf/mmap_seq.c src/perf/mmap_seq.h \
	src/perf/plan.c src/perf/plan.h \
	src/perf/resolve.c src/perf/resolve.h \
	src/perf/trial.c src/perf/trial.h \
	src/schema/count.c src/schema/count.h \
	src/schema/domain.c src/schema/domain.h \
	src/schema/handover.c src/schema/handover.h \
	src/schema/keys.c src/schema/keys.h \
	src/schema/labels.c src/schema/labels.h \
	src/schema/cpu_model.h src/schema/metrics.h \
	src/schema/postings.c src/schema/postings.h \
	src/schema/report.c src/schema/report.h \
	src/schema/snapshot.c src/schema/snapshot.h \
	src/schema/topdown.c src/schema/topdown.h \
	src/schema/usage.h \
	src/store/calibration_json.c src/store/calibration_json.h \
	src/store/guest_tree.c src/store/guest_tree.h \
	src/store/guests.c src/store/guests.h \
	src/store/model_json.c src/store/model_json.h \
	src/store/recorder.c src/store/recorder.h \
	src/store/recording.h \
	src/store/recording_pack.c src/store/recording_pack.h \
	src/store/sink.h \
	src/store/state.c src/store/state.h \
	src/track/hierarchy.c src/track/hierarchy.h \
	src/track/hostfs.c src/track/hostfs.h \
	src/track/kubernetes/digest.c src/track/kubernetes/digest.h \
	src/track/kubernetes/feed.c src/track/kubernetes/feed.h \
	src/track/kubernetes/requests.c src/track/kubernetes/requests.h \
	src/track/kubernetes/server.c src/track/kubernetes/server.h \
	src/track/kubernetes/splitter.c src/track/kubernetes/splitter.h \
	src/track/labeller.c src/track/labeller.h \
	src/track/legacy.c src/track/legacy.h \
	src/track/mount.c src/track/mount.h \
	src/track/namer.c src/track/namer.h \
	src/track/naming.c src/track/naming.h \
	src/track/node.c src/track/node.h \
	src/track/pod_requests.c src/track/pod_requests.h \
	src/track/pods.c src/track/pods.h \
	src/track/procs.c src/track/procs.h \
	src/track/quota.c src/track/quota.h \
	src/track/registry.c src/track/registry.h \
	src/track/registry_kind.h \
	src/track/rules.c src/track/rules.h \
	src/track/runtime/kubelet.c \
	src/track/runtime/labels.c \
	src/track/runtime/libvirt.c \
	src/track/runtime/podman.c \
	src/track/runtime/podman_db.c \
	src/track/runtime/proxmox.c \
	src/track/runtime/search.c src/track/runtime/search.h \
	src/track/tags.c src/track/tags.h \
	src/track/tracer.c src/track/tracer.h \
	src/track/tracked.c src/track/tracked.h \
	src/track/tracker.c src/track/tracker.h \
	src/track/tree.c src/track/tree.h \
	src/track/watch.c src/track/watch.h \
	src/track/workload.c src/track/workload.h

if WITH_BPF
libcore_la_SOURCES += \
	src/collect/cpu/bpf/backend.c \
	src/collect/cpu/bpf/kernel.h \
	src/collect/cpu/bpf/owner_map.c src/collect/cpu/bpf/owner_map.h \
	src/collect/cpu/bpf/program.c src/collect/cpu/bpf/program.h \
	src/collect/cpu/bpf/shared.h
CLEANFILES += generated/credit.bpf.o generated/credit.full.o generated/credit.skel.h

src/collect/cpu/bpf/program.lo: generated/credit.skel.h

# Passing the object through bpftool drops its DWARF and keeps its BTF.
generated/credit.skel.h: src/collect/cpu/bpf/credit.bpf.c src/collect/cpu/bpf/kernel.h src/collect/cpu/bpf/shared.h
	$(AM_V_at)$(MKDIR_P) generated
	$(AM_V_at)$(CLANG) -target bpf -O2 -g -Wall -Werror -fdebug-prefix-map=$(abs_srcdir)=. \
		$(BPF_CFLAGS) $(BPF_INCLUDES) -c $< -o generated/credit.full.o
	$(AM_V_at)$(BPFTOOL) gen object generated/credit.bpf.o generated/credit.full.o
	$(AM_V_GEN)$(BPFTOOL) gen skeleton generated/credit.bpf.o >$@.new && mv $@.new $@
else
libcore_la_SOURCES += src/collect/cpu/bpf/absent.c
endif

# The plugin. It stays mapped, because a name look-up that hangs can outlive it.
if WITH_COLLECTD
plugin_LTLIBRARIES = perfjoule.la
endif
perfjoule_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete
perfjoule_la_LIBADD = libcore.la
perfjoule_la_SOURCES = \
	src/collectd/daemon.h \
	src/collectd/dispatch.c src/collectd/dispatch.h \
	src/collectd/gate.c src/collectd/gate.h \
	src/collectd/plugin.c \
	src/collectd/runner.c src/collectd/runner.h

# What only the command uses, and so stays out of the daemon.
libcommand_la_LIBADD = $(CSV_LIBS) $(MD_LIBS)
libcommand_la_SOURCES = \
	src/base/calendar.c src/base/calendar.h \
	src/bill/against.c src/bill/against.h \
	src/bill/amount.h \
	src/bill/assigner.c src/bill/assigner.h \
	src/bill/bill.c src/bill/bill.h \
	src/bill/cells.c src/bill/cells.h \
	src/bill/changes.c src/bill/changes.h \
	src/bill/charges.c src/bill/charges.h \
	src/bill/copies.c src/bill/copies.h \
	src/bill/coverage.c src/bill/coverage.h \
	src/bill/entries.c src/bill/entries.h \
	src/bill/figures.c src/bill/figures.h \
	src/bill/files.c src/bill/files.h \
	src/bill/fleet.c src/bill/fleet.h \
	src/bill/format_csv.c \
	src/bill/format_focus.c \
	src/bill/format_json.c \
	src/bill/format_table.c \
	src/bill/formats.h \
	src/bill/headings.c src/bill/headings.h \
	src/bill/hosts.c src/bill/hosts.h \
	src/bill/html/bars.c \
	src/bill/html/chart.c \
	src/bill/html/markup.c src/bill/html/markup.h \
	src/bill/html/method.c \
	src/bill/html/page.c \
	src/bill/html/rows.c \
	src/bill/html/sections.h \
	src/bill/inputs.c src/bill/inputs.h \
	src/bill/keys.c src/bill/keys.h \
	src/bill/lines.c src/bill/lines.h \
	src/bill/map.c src/bill/map.h \
	src/bill/notation.c src/bill/notation.h \
	src/bill/patterns.c src/bill/patterns.h \
	src/bill/posting.c src/bill/posting.h \
	src/bill/remarks.c src/bill/remarks.h \
	src/bill/rounding.c src/bill/rounding.h \
	src/bill/settings.c src/bill/settings.h \
	src/bill/sharing.c src/bill/sharing.h \
	src/bill/spans.c src/bill/spans.h \
	src/bill/spreadsheet.c src/bill/spreadsheet.h \
	src/bill/statement.c src/bill/statement.h \
	src/bill/sum.h \
	src/bill/survey.c src/bill/survey.h \
	src/bill/tariffs.c src/bill/tariffs.h \
	src/bill/terms.c src/bill/terms.h \
	src/bill/waiting.c src/bill/waiting.h \
	src/bill/warnings.c src/bill/warnings.h \
	src/inspect/catalog.c \
	src/inspect/survey.c \
	src/inspect/verification.c src/inspect/verification.h \
	src/ledger/entry.c src/ledger/entry.h \
	src/ledger/export.c src/ledger/export.h \
	src/ledger/merge.c src/ledger/merge.h \
	src/monitor/replay.c src/monitor/replay.h \
	src/output/evidence.c src/output/evidence.h \
	src/output/evidence_text.c src/output/evidence_text.h \
	src/output/explanation.c src/output/explanation.h \
	src/output/explanation_text.c src/output/explanation_text.h \
	src/output/print.c src/output/print.h \
	src/output/runs.c src/output/runs.h \
	src/output/table.c src/output/table.h \
	src/output/table_text.c \
	src/rates/csv.c src/rates/csv.h \
	src/rates/currency.c src/rates/currency.h \
	src/rates/ends.c src/rates/ends.h \
	src/rates/heading.c src/rates/heading.h \
	src/rates/number.c src/rates/number.h \
	src/rates/numbered.c src/rates/numbered.h \
	src/rates/quotes.c src/rates/quotes.h \
	src/rates/rates.c src/rates/rates.h \
	src/rates/read.c src/rates/read.h \
	src/rates/sheet.c src/rates/sheet.h \
	src/rates/source.c src/rates/source.h \
	src/rates/stamp.c src/rates/stamp.h \
	src/rates/steps.c src/rates/steps.h \
	src/rates/times.c src/rates/times.h \
	src/rates/unit.c src/rates/unit.h \
	src/rates/values.c src/rates/values.h \
	src/store/recording_field.c src/store/recording_field.h \
	src/store/recording_unpack.c src/store/recording_unpack.h

bin_PROGRAMS = perfjoule
CLEANFILES += generated/style.css.h
src/bill/html/page.lo: generated/style.css.h

# Each line but the comments becomes a string of C.
generated/style.css.h: src/bill/html/style.css
	$(AM_V_at)$(MKDIR_P) generated
	$(AM_V_GEN)$(SED) -e '/^\/\*/d' -e 's/"/\\"/g' -e 's/.*/"&\\n"/' $< >$@.new && mv $@.new $@

perfjoule_LDADD = libcommand.la libcore.la $(CURSES_LIBS)
perfjoule_SOURCES = \
	src/cli/bill.c \
	src/cli/bill_flags.c src/cli/bill_flags.h \
	src/cli/cgroups.c \
	src/cli/check.c \
	src/cli/child.c src/cli/child.h \
	src/cli/command.h \
	src/cli/events.c \
	src/cli/explain.c \
	src/cli/export.c \
	src/cli/flags.c src/cli/flags.h \
	src/cli/live.c src/cli/live.h \
	src/cli/loads.c src/cli/loads.h \
	src/cli/main.c \
	src/cli/record.c \
	src/cli/recorded.c src/cli/recorded.h \
	src/cli/replay.c \
	src/cli/screen.c src/cli/screen.h \
	src/cli/search.c src/cli/search.h \
	src/cli/serve.c \
	src/cli/signals.h \
	src/cli/stat.c \
	src/cli/top.c \
	src/cli/verify.c \
	src/cli/view.c src/cli/view.h \
	src/cli/why.c

install-data-hook:
	rm -f $(DESTDIR)$(plugindir)/perfjoule.la

uninstall-hook:
	rm -f $(DESTDIR)$(plugindir)/perfjoule.so

include contrib/Makefile.am
include tests/Makefile.am
