# perfjoule's metrics under the names of Kepler 0.10 and later. docs/switching.md says what differs.
#
# Each counter is a copy of one of perfjoule's, and keeps its labels. A sum would fall when one of
# its series ended, and Prometheus would take that for a reset.
groups:
  - name: perfjoule-as-kepler
    # No longer than the scrape interval, or a copy would miss a new counter's 0.
    interval: 10s
    rules:
      # Kepler's zones `core` and `uncore` are the domains `cores` and `gpu`.
      - record: kepler_node_cpu_joules_total
        expr: |
          label_replace(label_replace(label_replace(label_replace(label_replace(
            perfjoule_socket_energy_joules_total,
            "zone", "$1", "domain", "(.*)"),
            "zone", "core", "domain", "cores"),
            "zone", "uncore", "domain", "gpu"),
            "path", "socket$1", "socket", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")
      - record: kepler_node_cpu_idle_joules_total
        expr: |
          label_replace(label_replace(label_replace(
            perfjoule_balance_energy_joules_total{place=~"[0-9]+", part="idle"},
            "zone", "$1", "domain", "(.*)"),
            "path", "socket$1", "place", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")
      # These two parts always begin and end together.
      - record: kepler_node_cpu_active_joules_total
        expr: |
          label_replace(label_replace(label_replace(
            sum without (part) (perfjoule_balance_energy_joules_total{place=~"[0-9]+", part!="idle"}),
            "zone", "$1", "domain", "(.*)"),
            "path", "socket$1", "place", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")

      - record: kepler_container_cpu_joules_total
        labels: {state: running}
        expr: |
          label_replace(label_replace(label_replace(label_replace(label_replace(label_join(
            perfjoule_workload_energy_joules_total{kind=~"k8s|compose|container", domain=~"package|dram|estimated"},
            "pod_id", "/", "namespace", "pod"),
            "pod_id", "", "pod", ""),
            "container_id", "$1", "workload", "(.*)"),
            "container_name", "$1", "container", "(.*)"),
            "zone", "$1", "domain", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")
      - record: kepler_container_gpu_joules_total
        labels: {state: running}
        expr: |
          label_replace(label_replace(label_replace(label_replace(label_join(
            perfjoule_workload_energy_joules_total{kind=~"k8s|compose|container", domain="accelerator"},
            "pod_id", "/", "namespace", "pod"),
            "pod_id", "", "pod", ""),
            "container_id", "$1", "workload", "(.*)"),
            "container_name", "$1", "container", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")

      - record: kepler_pod_cpu_joules_total
        labels: {state: running}
        expr: |
          label_replace(label_replace(label_replace(label_replace(label_join(
            perfjoule_pod_energy_joules_total{domain=~"package|dram|estimated"},
            "pod_id", "/", "namespace", "pod"),
            "pod_name", "$1", "pod", "(.*)"),
            "pod_namespace", "$1", "namespace", "(.*)"),
            "zone", "$1", "domain", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")
      - record: kepler_pod_gpu_joules_total
        labels: {state: running}
        expr: |
          label_replace(label_replace(label_replace(label_join(
            perfjoule_pod_energy_joules_total{domain="accelerator"},
            "pod_id", "/", "namespace", "pod"),
            "pod_name", "$1", "pod", "(.*)"),
            "pod_namespace", "$1", "namespace", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")

      - record: kepler_vm_cpu_joules_total
        labels: {state: running}
        expr: |
          label_replace(label_replace(label_replace(label_replace(
            perfjoule_workload_energy_joules_total{kind="vm", domain=~"package|dram|estimated"},
            "vm_id", "$1", "workload", "(.*)"),
            "vm_name", "$1", "container", "(.*)"),
            "zone", "$1", "domain", "(.*)"),
            "node_name", "$1", "instance", "(.*?)(:[0-9]+)?")

      - {record: kepler_node_cpu_watts, expr: "rate(kepler_node_cpu_joules_total[1m])"}
      - {record: kepler_node_cpu_idle_watts, expr: "rate(kepler_node_cpu_idle_joules_total[1m])"}
      - {record: kepler_node_cpu_active_watts, expr: "rate(kepler_node_cpu_active_joules_total[1m])"}
      - {record: kepler_container_cpu_watts, expr: "rate(kepler_container_cpu_joules_total[1m])"}
      - {record: kepler_container_gpu_watts, expr: "rate(kepler_container_gpu_joules_total[1m])"}
      - {record: kepler_pod_cpu_watts, expr: "rate(kepler_pod_cpu_joules_total[1m])"}
      - {record: kepler_pod_gpu_watts, expr: "rate(kepler_pod_gpu_joules_total[1m])"}
      - {record: kepler_vm_cpu_watts, expr: "rate(kepler_vm_cpu_joules_total[1m])"}

      # Kepler's dashboard lists its nodes from this. Kepler has one series for each CPU.
      - record: kepler_node_cpu_info
        labels: {model_name: "unknown, and CPUs are not counted"}
        expr: group by (job, instance, node_name) (kepler_node_cpu_joules_total)
