# Add these to your prometheus.yml, with spamd.rules.yml beside it. One target is one node, summed over its workers.
rule_files:
  - spamd.rules.yml

scrape_configs:
  - job_name: spamd  # the alert SpamdDown looks for this name
    scrape_interval: 10s
    static_configs:
      - targets: ["127.0.0.1:11380"]
    # From another machine: set web.listen and web.password_file, and add the target's host name to web.hosts.
    # basic_auth:
    #   username: prometheus
    #   password_file: /etc/prometheus/spamd-password
