# perfjoule's metrics under the names of Kepler 0.9 and earlier. docs/switching.md says what differs.
# The mode `idle` needs ShareIdle.
#
# Each counter is a copy of one of perfjoule's, and keeps its labels. A sum would fall when one of
# its series ended, and Prometheus would take that for a reset.
groups:
  - name: perfjoule-as-kepler-0.9
    # No longer than the scrape interval, or a copy would miss a new counter's 0.
    interval: 10s
    rules:
      # As in Kepler, what is in no pod is in system_processes, in the namespace system.
      - record: kepler_container_joules_total
        expr: |
          label_replace(label_replace(label_replace(label_replace(label_replace(label_replace(
            label_replace(perfjoule_workload_energy_joules_total, "mode", "dynamic", "", "")
              or label_replace(perfjoule_workload_idle_energy_joules_total, "mode", "idle", "", ""),
            "container_id", "$1", "workload", "(.*)"),
            "container_name", "$1", "container", "(.*)"),
            "container_namespace", "$1", "namespace", "(.*)"),
            "container_namespace", "system", "namespace", ""),
            "pod_name", "$1", "pod", "(.*)"),
            "pod_name", "system_processes", "pod", "")

      - record: kepler_container_package_joules_total
        expr: kepler_container_joules_total{domain=~"package|estimated"}
      - record: kepler_container_dram_joules_total
        expr: kepler_container_joules_total{domain="dram"}
      - record: kepler_container_gpu_joules_total
        expr: kepler_container_joules_total{domain="accelerator"}
      - record: kepler_container_other_joules_total
        expr: kepler_container_joules_total{domain="rest"}
