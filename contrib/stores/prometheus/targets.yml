# /etc/prometheus/perfjoule/targets.yml: each collectd that has collectd/prometheus.conf.
- targets: ["127.0.0.1:9103"]
