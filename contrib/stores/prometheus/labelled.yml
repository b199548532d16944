# /etc/prometheus/prometheus.yml, or add the rules and the job to yours.
# It is for `perfjoule serve`, and for the plugin with Listen.

rule_files:
  - /usr/share/perfjoule/rules/alerts.yml

scrape_configs:
  - job_name: perfjoule-labelled
    # Counters rise once in each sweep. Scrape at perfjoule's interval or a multiple of it, or rates
    # will have a ripple.
    scrape_interval: 10s
    static_configs:
      - targets: ["127.0.0.1:28283"]
