# Included by the Makefile.am at the top. `make check` runs the unit tests; tests/run runs all.

AM_CPPFLAGS += $(CMOCKA_CFLAGS) -I$(srcdir)/tests/unit -DTEST_DATA='"$(abs_srcdir)/tests/data"'
EXTRA_DIST += .clang-format .clang-tidy .flake8 \
	tests/bench/accuracy.py tests/bench/compare.py tests/bench/cost.py tests/bench/curves.py \
	tests/bench/gpus.py tests/bench/wall.py \
	tests/bench/ledger.py tests/bench/options.py tests/bench/rig.py tests/bench/serve.py \
	tests/bench/solo.py \
	tests/conftest.py tests/data tests/e2e \
	tests/faults/asan.supp tests/faults/lsan.supp tests/faults/test_blocking.py \
	tests/faults/test_injection.py tests/faults/test_ledger_mishaps.py \
	tests/faults/test_mishaps.py tests/faults/test_soak.py tests/faults/tsan.supp \
	tests/install tests/fuzz tests/gpu tests/harness tests/kubernetes tests/lab \
	tests/lint tests/page tests/pytest.ini tests/run tests/stores

check_PROGRAMS = tests/tools/forbid tests/tools/hold tests/tools/workload tests/bench/crowd
tests_tools_forbid_LDADD =
tests_tools_hold_LDADD =
tests_tools_workload_LDADD =
tests_bench_crowd_LDADD =

# -rpath makes libtool build a shared object, although it is never installed.
TEST_MODULE = -module -avoid-version -rpath /nowhere
check_LTLIBRARIES = tests/faults/other_kernel.la tests/faults/skip_programs.la \
	tests/faults/slow_file.la tests/faults/step_clock.la tests/bench/floor.la
tests_faults_other_kernel_la_LDFLAGS = $(TEST_MODULE)
tests_bench_floor_la_LDFLAGS = $(TEST_MODULE)
tests_faults_skip_programs_la_LDFLAGS = $(TEST_MODULE)
tests_faults_slow_file_la_LDFLAGS = $(TEST_MODULE)
tests_faults_step_clock_la_LDFLAGS = $(TEST_MODULE)

check_LTLIBRARIES += tests/bench/perfjoule.la
tests_bench_perfjoule_la_SOURCES = $(perfjoule_la_SOURCES) tests/bench/timed.c
tests_bench_perfjoule_la_LIBADD = libcore.la
tests_bench_perfjoule_la_LDFLAGS = $(TEST_MODULE) -Wl,-z,nodelete \
	-Wl,--wrap=pj_engine_set_cpus,--wrap=pj_engine_read,--wrap=pj_monitor_sweep

if WITH_BPF
check_LTLIBRARIES += tests/faults/perfjoule.la
tests_faults_perfjoule_la_SOURCES = $(perfjoule_la_SOURCES) tests/faults/inject.c
tests_faults_perfjoule_la_LIBADD = libcore.la
tests_faults_perfjoule_la_LDFLAGS = $(TEST_MODULE) -Wl,-z,nodelete \
	$$(sed -n 's/^FAILS([^,]*, \([A-Za-z_0-9]*\),.*/-Wl,--wrap=\1/p' $(srcdir)/tests/faults/inject.c)
endif

if HAVE_CMOCKA
TESTS = \
	tests/unit/test_accounting \
	tests/unit/test_accounts \
	tests/unit/test_arithmetic \
	tests/unit/test_assumptions \
	tests/unit/test_base \
	tests/unit/test_contention \
	tests/unit/test_devices \
	tests/unit/test_endpoint \
	tests/unit/test_energy \
	tests/unit/test_fleet \
	tests/unit/test_group \
	tests/unit/test_groupings \
	tests/unit/test_histories \
	tests/unit/test_host \
	tests/unit/test_journal \
	tests/unit/test_kubernetes \
	tests/unit/test_ledger \
	tests/unit/test_machines \
	tests/unit/test_model \
	tests/unit/test_money \
	tests/unit/test_pace \
	tests/unit/test_policy \
	tests/unit/test_rates \
	tests/unit/test_rest \
	tests/unit/test_steps \
	tests/unit/test_stores \
	tests/unit/test_tracker \
	tests/unit/test_worker \
	tests/unit/test_workload
check_PROGRAMS += $(TESTS) tests/bench/accuracy tests/bench/share_error

check_LTLIBRARIES += tests/unit/libsupport.la
tests_unit_libsupport_la_SOURCES = \
	tests/unit/node.c tests/unit/node.h \
	tests/unit/scene.c tests/unit/scene.h \
	tests/unit/simulation.c tests/unit/simulation.h \
	tests/unit/support.c tests/unit/support.h
LDADD = tests/unit/libsupport.la libcommand.la libcore.la $(CMOCKA_LIBS)

tests_unit_test_energy_LDFLAGS = -Wl,--wrap=pj_file_read_u64
tests_unit_test_machines_LDFLAGS = -Wl,--wrap=pj_trial_run
endif

PYTHON_IN_TESTS = cd $(srcdir)/tests && PERFJOULE_BUILD=$(abs_builddir) /usr/bin/python3 -B

.PHONY: test-tools bench bench-gpus bench-ledger compare accuracy share-error soak
test-tools: all-am $(check_PROGRAMS) $(check_LTLIBRARIES)

bench: test-tools
	$(PYTHON_IN_TESTS) -m bench.cost $(SIZES)

bench-gpus: test-tools
	$(PYTHON_IN_TESTS) -m bench.gpus

bench-ledger: test-tools
	$(PYTHON_IN_TESTS) -m bench.ledger $(BASELINE)

compare: test-tools
	$(PYTHON_IN_TESTS) -m bench.compare $(BASELINE)

accuracy: test-tools
	$(PYTHON_IN_TESTS) -m bench.accuracy

share-error: tests/bench/share_error$(EXEEXT)
	$(AM_V_at)$(PYTHON_IN_TESTS) -m bench.solo "$(abspath $(TRACES))"

soak: test-tools
	export PERFJOULE_THOROUGH=1; $(PYTHON_IN_TESTS) -m pytest -s faults/test_soak.py \
		lab/test_stress.py -k 'Groups or (6.1- and soak)'
