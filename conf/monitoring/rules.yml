# Recording rules. Sections are named as in pmud's example configurations. A figure is left out
# while any event of its section has been counted for less than a quarter of the time.
groups:
  - name: pmud
    rules:
      - record: instance_section_cgroup:pmud_coverage:min5m
        expr: |
          min by (job, instance, section, cgroup) (
            rate(pmud_event_running_seconds_total[5m]) / (rate(pmud_event_enabled_seconds_total[5m]) > 0))
      # Over all targets together, so that one that hardly runs does not speak for its section.
      - record: instance_section:pmud_coverage:min5m
        expr: |
          min by (job, instance, section) (
              sum by (job, instance, section, event) (rate(pmud_event_running_seconds_total[5m]))
            / (sum by (job, instance, section, event) (rate(pmud_event_enabled_seconds_total[5m])) > 0))

      - record: instance:pmud_ipc:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpu_instructions_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpu_cycles_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpu"} < 0.25
      - record: instance_cgroup:pmud_ipc:ratio5m
        labels: {section: "cpu:services"}
        expr: |
          sum by (job, instance, cgroup) (rate(pmud_cpu_services_instructions_total[5m]))
            / (sum by (job, instance, cgroup) (rate(pmud_cpu_services_cycles_total[5m])) > 0)
          unless on (job, instance, cgroup) instance_section_cgroup:pmud_coverage:min5m{section="cpu:services"} < 0.25
      - record: instance_cgroup:pmud_ipc:ratio5m
        labels: {section: "cpu:pods"}
        expr: |
          sum by (job, instance, cgroup, pod_uid) (rate(pmud_cpu_pods_instructions_total[5m]))
            / (sum by (job, instance, cgroup, pod_uid) (rate(pmud_cpu_pods_cycles_total[5m])) > 0)
          unless on (job, instance, cgroup) instance_section_cgroup:pmud_coverage:min5m{section="cpu:pods"} < 0.25
      - record: instance:pmud_cpumcf_cpi:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpumcf_cpu_cycles_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpumcf_instructions_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpumcf"} < 0.25
          unless on (job, instance) increase(pmud_cpumcf_lost_data_total[5m]) > 0

      - record: instance:pmud_cache_misses:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpu_caches_cache_misses_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpu_caches_cache_references_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpu:caches"} < 0.25
      - record: instance:pmud_branch_misses:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpu_branches_branch_misses_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpu_branches_branches_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpu:branches"} < 0.25

      - record: instance_pci_link:pmud_xgmi_bytes:rate5m
        labels: {direction: transmit}
        expr: |
          rate(pmud_amdgpu_xgmi_transmit_bytes_total[5m])
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="amdgpu"} < 0.25
      - record: instance_pci_link:pmud_xgmi_bytes:rate5m
        labels: {direction: read}
        expr: rate(pmud_amdgpu_xgmi_read_bytes_total[5m])
      - record: instance_pci_link:pmud_xgmi_bytes:rate5m
        labels: {direction: write}
        expr: rate(pmud_amdgpu_xgmi_write_bytes_total[5m])

      # A machine may have two sources for the same traffic: do not add them.
      - record: instance:pmud_memory_bytes:rate5m
        labels: {source: uncore_imc}
        expr: |
          sum by (job, instance) (rate(pmud_perf_uncore_imc_cas_count_read_bytes_total[5m])
            + rate(pmud_perf_uncore_imc_cas_count_write_bytes_total[5m]))
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="perf"} < 0.25
          or sum by (job, instance) (rate(pmud_perf_uncore_imc_free_running_data_read_bytes_total[5m])
            + rate(pmud_perf_uncore_imc_free_running_data_write_bytes_total[5m]))
          or sum by (job, instance) (rate(pmud_perf_uncore_imc_data_reads_bytes_total[5m])
            + rate(pmud_perf_uncore_imc_data_writes_bytes_total[5m]))
      # A column access moves 64 bytes.
      - record: instance:pmud_memory_bytes:rate5m
        labels: {source: amd_umc}
        expr: |
          64 * sum by (job, instance) (rate(pmud_perf_amd_umc_cas_count_read_total[5m])
            + rate(pmud_perf_amd_umc_cas_count_write_total[5m]))
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="perf"} < 0.25
      - record: instance:pmud_memory_bytes:rate5m
        labels: {source: ppc_imc}
        expr: |
          sum by (job, instance) (rate(pmud_ppc_imc_memory_read_bytes_total[5m])
            + rate(pmud_ppc_imc_memory_write_bytes_total[5m]))
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="ppc_imc"} < 0.25
      - record: instance:pmud_memory_bytes:rate5m
        labels: {source: resctrl}
        expr: |
          sum by (job, instance) (rate(pmud_resctrl_memory_bytes_total[5m]))
          unless on (job, instance) pmud_resctrl_rmid_state
