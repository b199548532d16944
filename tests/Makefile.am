# Included by the Makefile.am at the top. `make check` runs the unit tests; tests/run runs all.

check_PROGRAMS = tests/tools/workload
