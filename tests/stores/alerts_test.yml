# For `promtool test rules`. Each alert fires for the host "bad", and for no other.
rule_files: [../../contrib/helm/perfjoule/rules/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: perfjoule_socket_energy_joules_total{instance="bad", socket="0", domain="package"}
        values: 0+3000x10 30000x30
      - series: perfjoule_host_energy_joules_total{instance="bad", domain="platform"}
        values: 0+9000x20 180000x20
      - series: perfjoule_accelerator_energy_joules_total{instance="bad", accelerator="0", domain="accelerator"}
        values: 0+9000x20 180000x20
      - series: perfjoule_socket_energy_joules_total{instance="restarted", socket="0", domain="package"}
        values: 0+3000x10 0+3000x30
      # An integrated GPU that is switched off uses nothing.
      - series: perfjoule_socket_energy_joules_total{instance="good", socket="0", domain="gpu"}
        values: 0x40
    alert_rule_test:
      - {alertname: PerfjouleSensorSilent, eval_time: 20m}
      - alertname: PerfjouleSensorSilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, socket: "0", domain: package}
            exp_annotations:
              summary: The package sensor of bad gives no joules
              description: &gap Bills will have a gap. The log of perfjoule on that host says why.
          - exp_labels: {severity: warning, instance: bad, domain: platform}
            exp_annotations: {summary: The platform sensor of bad gives no joules, description: *gap}
          - exp_labels: {severity: warning, instance: bad, accelerator: "0", domain: accelerator}
            exp_annotations: {summary: The accelerator sensor of bad gives no joules, description: *gap}

  - interval: 1m
    input_series:
      - {series: 'perfjoule_self_cgroups{instance="bad"}', values: 5x20}
      - {series: 'perfjoule_self_cgroups{instance="good"}', values: 5x20}
      - {series: 'perfjoule_balance_energy_joules_total{instance="good", part="other"}', values: 0+1x20}
      - {series: 'perfjoule_self_cgroups_skipped{instance="bad"}', values: 3x20}
      - {series: 'perfjoule_self_cgroups_skipped{instance="good"}', values: 3x5 0x15}
      - {series: 'perfjoule_self_ledger_failing{instance="bad"}', values: 1x20}
      - {series: 'perfjoule_self_ledger_failing{instance="good"}', values: 0x17 1x3}
    alert_rule_test:
      - alertname: PerfjouleNoEnergySource
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: bad has no source of energy
              description: Its workloads get no joules. A virtual machine needs EnergySource Estimate.
      - alertname: PerfjouleCgroupsSkipped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: bad does not count 3 of its cgroups
              description: Their joules go to other. The log names the limit or the fault.
      - alertname: PerfjouleLedgerFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: The ledger of bad cannot be written
              description: Joules wait in memory, and a restart loses them. The log says why.

  - interval: 1m
    input_series:
      - {series: 'perfjoule_group_energy_joules_total{group="team", value="unassigned"}', values: 0+40x130}
      - {series: 'perfjoule_group_energy_joules_total{group="team", value="web"}', values: 0+60x130}
      - {series: 'perfjoule_group_energy_joules_total{group="owner", value="unassigned"}', values: 0+20x130}
      - {series: 'perfjoule_group_energy_joules_total{group="owner", value="ops"}', values: 0+80x130}
      - {series: 'perfjoule_group_energy_joules_total{group="controller", value="unassigned"}', values: 0+100x130}
    alert_rule_test:
      - {alertname: PerfjouleMuchUnassigned, eval_time: 30m}
      - alertname: PerfjouleMuchUnassigned
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, group: team}
            exp_annotations:
              summary: 40% of the workloads' energy has no team
              description: Label those workloads, or add a GroupRule. `perfjoule cgroups` lists them.
