# Alerts on the metrics of Listen and `perfjoule serve`. Each means that a bill will be short or wrong.
groups:
  - name: perfjoule
    rules:
      - alert: PerfjouleSensorSilent
        expr: |
          increase(perfjoule_socket_energy_joules_total{domain=~"package|dram"}[10m]) == 0
            or increase(perfjoule_host_energy_joules_total{domain="platform"}[10m]) == 0
            or increase(perfjoule_accelerator_energy_joules_total[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.domain }} sensor of {{ $labels.instance }} gives no joules"
          description: "Bills will have a gap. The log of perfjoule on that host says why."

      - alert: PerfjouleNoEnergySource
        expr: perfjoule_self_cgroups unless on (job, instance) perfjoule_balance_energy_joules_total
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no source of energy"
          description: "Its workloads get no joules. A virtual machine needs EnergySource Estimate."

      - alert: PerfjouleCgroupsSkipped
        expr: perfjoule_self_cgroups_skipped > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not count {{ $value }} of its cgroups"
          description: "Their joules go to other. The log names the limit or the fault."

      - alert: PerfjouleLedgerFailing
        expr: perfjoule_self_ledger_failing > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The ledger of {{ $labels.instance }} cannot be written"
          description: "Joules wait in memory, and a restart loses them. The log says why."

      # A host's own services have no controller, and need none.
      - alert: PerfjouleMuchUnassigned
        expr: |
          sum by (job, group) (rate(perfjoule_group_energy_joules_total{group!="controller", value="unassigned"}[1h]))
            / sum by (job, group) (rate(perfjoule_group_energy_joules_total[1h])) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the workloads' energy has no {{ $labels.group }}"
          description: "Label those workloads, or add a GroupRule. `perfjoule cgroups` lists them."
