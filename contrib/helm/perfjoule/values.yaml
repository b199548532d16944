image:
  # There is no public image. Build contrib/kubernetes/Dockerfile, and name your copy here.
  repository: perfjoule
  # By default, the chart's appVersion.
  tag: ""
imagePullSecrets: []

# Seconds between two sweeps. The ServiceMonitor scrapes at this interval too.
interval: 10
port: 28283

# Each entry is a GroupBy: its name, and the keys to try in turn. null removes one of these two.
groups:
  # By the namespace's label "team", which its tenants cannot change, or else by the pod's.
  team: ["namespace_label:team", "label:team"]
  # By Deployment, StatefulSet, DaemonSet or CronJob.
  controller: []

# Cloud nodes have no power sensor, so they need this.
estimate:
  enabled: false
  # One socket's watts at rest and at full load. Without them, typical ones for the processor are used.
  idleWatts: null
  busyWatts: null

gpus:
  enabled: false
  # "nvidia", where NVIDIA's container runtime is not the default one.
  runtimeClassName: ""

ledgers:
  # Where each node keeps its ledger and its calibration, so that they outlive the pod.
  hostPath: /var/lib/perfjoule
  # A ReadWriteMany claim. Each node copies its ledger there every hour, and when its pod stops.
  claimName: ""

# Any other option of the plugin's. A list gives the option once for each item. For example:
#   ReportContention: true
#   GroupRule: ["team,platform,/^service_/"]
options: {}

collectd:
  # Lines of collectd.conf that load and set up writers. With any, the pods run collectd and the
  # plugin in place of `perfjoule serve`. They serve /metrics in either case.
  writers: ""

# These two need the Prometheus Operator, which mostly selects by a label such as `release`.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  # From the folder rules/: alerts, and either kepler or kepler-0.9.
  files: []
  labels: {}

# /metrics has every tenant's names, and asks for no password. So only the pods of this release's
# namespace, and those named here, may read it.
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# Where kernel.perf_event_paranoid is above 2, as on Debian, add SYS_ADMIN to get events too.
extraCapabilities: []

resources:
  requests: {cpu: 20m, memory: 128Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""
