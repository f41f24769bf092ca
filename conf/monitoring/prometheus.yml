# Add these to your Prometheus's configuration. The alerts expect the job to be called pmud.
rule_files: [rules.yml, alerts.yml]

scrape_configs:
  - job_name: pmud
    # No longer than peak_window, or peaks fall between scrapes.
    scrape_interval: 15s
    # For native histograms, start Prometheus with --enable-feature=native-histograms, or from 3.8:
    # scrape_native_histograms: true
    static_configs:
      - targets: ["localhost:10768"]
