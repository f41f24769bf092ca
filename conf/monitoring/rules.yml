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

      # Top-down takes several turns on small PMUs, and is recorded at any coverage.
      - record: instance_category:pmud_topdown:ratio5m
        expr: |
          sum by (job, instance, category) (rate(pmud_cpu_pipeline_topdown_slots_total[5m]))
            / ignoring (category) group_left ()
              (sum by (job, instance) (rate(pmud_cpu_pipeline_topdown_slots_total[5m])) > 0)
      - record: instance_cgroup_category:pmud_topdown:ratio5m
        expr: |
          sum by (job, instance, cgroup, category) (rate(pmud_cpu_services_topdown_slots_total[5m]))
            / ignoring (category) group_left ()
              (sum by (job, instance, cgroup) (rate(pmud_cpu_services_topdown_slots_total[5m])) > 0)
      - record: instance_stage:pmud_stalled_cycles:ratio5m
        expr: |
          sum by (job, instance, stage) (rate(pmud_cpu_pipeline_stalled_cycles_total[5m]))
            / ignoring (stage) group_left ()
              (sum by (job, instance) (rate(pmud_cpu_pipeline_cycles_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpu:pipeline"} < 0.25
      # Misses for each 1000 instructions.
      - record: instance_kind:pmud_mpki:ratio5m
        expr: |
          1000 * sum by (job, instance, kind) (rate(pmud_cpu_pipeline_misses_total[5m]))
            / ignoring (kind) group_left ()
              (sum by (job, instance) (rate(pmud_cpu_pipeline_instructions_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpu:pipeline"} < 0.25

      # Names pods from kube-state-metrics. A static pod's cgroup has its manifest's hash in the place
      # of its UID, and only an annotation links the two.
      - record: pod_uid:pmud_pod:info
        expr: |
          group by (pod_uid, namespace, pod) (
              label_replace(kube_pod_info{uid!=""}, "pod_uid", "$1", "uid", "(.+)")
            or label_replace(kube_pod_annotations{annotation_kubernetes_io_config_mirror!=""},
                             "pod_uid", "$1", "annotation_kubernetes_io_config_mirror", "(.+)"))
      # A pod that has no name there keeps its series, with pod_uid alone.
      - record: instance_pod:pmud_cpu_seconds:rate5m
        expr: |
          sum by (job, instance, pod_uid) (rate(pmud_soft_pods_cpu_clock_seconds_total[5m]))
            * on (pod_uid) group_left (namespace, pod) pod_uid:pmud_pod:info
          or on (job, instance, pod_uid)
            sum by (job, instance, pod_uid) (rate(pmud_soft_pods_cpu_clock_seconds_total[5m]))

      - record: instance:pmud_cpumcf_cpi:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpumcf_cpu_cycles_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpumcf_instructions_total[5m])) > 0)
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="cpumcf"} < 0.25
          unless on (job, instance) increase(pmud_cpumcf_lost_data_total[5m]) > 0
      # IBM's figures. L1MP is the level-1 misses for each 100 instructions.
      - record: instance:pmud_cpumcf_l1_misses:rate5m
        expr: |
          sum by (job, instance) (
            rate(pmud_cpumcf_l1i_dir_writes_total[5m]) + rate(pmud_cpumcf_l1d_dir_writes_total[5m]))
          unless on (job, instance) increase(pmud_cpumcf_lost_data_total[5m]) > 0
      - record: instance:pmud_cpumcf_l1mp:ratio5m
        expr: |
          100 * instance:pmud_cpumcf_l1_misses:rate5m
            / (sum by (job, instance) (rate(pmud_cpumcf_instructions_total[5m])) > 0)
      - record: instance:pmud_cpumcf_finite_cpi:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_cpumcf_l1c_tlb2_misses_total[5m]))
            / (sum by (job, instance) (rate(pmud_cpumcf_instructions_total[5m])) > 0)
          unless on (job, instance) increase(pmud_cpumcf_lost_data_total[5m]) > 0
      - record: instance_source:pmud_cpumcf_l1_misses:ratio5m
        labels: {source: l2}
        expr: |
          sum by (job, instance) (
              rate(pmud_cpumcf_dcw_req_total[5m])
            + rate(pmud_cpumcf_dcw_req_iv_total[5m])
            + rate(pmud_cpumcf_icw_req_total[5m])
            + rate(pmud_cpumcf_icw_req_iv_total[5m]))
            / (instance:pmud_cpumcf_l1_misses:rate5m > 0)
      - record: instance_source:pmud_cpumcf_l1_misses:ratio5m
        labels: {source: l3}
        expr: |
          sum by (job, instance) (
              rate(pmud_cpumcf_dcw_req_chip_hit_total[5m])
            + rate(pmud_cpumcf_dcw_on_chip_total[5m])
            + rate(pmud_cpumcf_dcw_on_chip_iv_total[5m])
            + rate(pmud_cpumcf_dcw_on_chip_chip_hit_total[5m])
            + rate(pmud_cpumcf_icw_req_chip_hit_total[5m])
            + rate(pmud_cpumcf_icw_on_chip_total[5m])
            + rate(pmud_cpumcf_icw_on_chip_iv_total[5m])
            + rate(pmud_cpumcf_icw_on_chip_chip_hit_total[5m]))
            / (instance:pmud_cpumcf_l1_misses:rate5m > 0)
      - record: instance_source:pmud_cpumcf_l1_misses:ratio5m
        labels: {source: l4_local}
        expr: |
          sum by (job, instance) (
              rate(pmud_cpumcf_dcw_req_drawer_hit_total[5m])
            + rate(pmud_cpumcf_dcw_on_chip_drawer_hit_total[5m])
            + rate(pmud_cpumcf_dcw_on_module_total[5m])
            + rate(pmud_cpumcf_dcw_on_drawer_total[5m])
            + rate(pmud_cpumcf_idcw_on_module_iv_total[5m])
            + rate(pmud_cpumcf_idcw_on_module_chip_hit_total[5m])
            + rate(pmud_cpumcf_idcw_on_module_drawer_hit_total[5m])
            + rate(pmud_cpumcf_idcw_on_drawer_iv_total[5m])
            + rate(pmud_cpumcf_idcw_on_drawer_chip_hit_total[5m])
            + rate(pmud_cpumcf_idcw_on_drawer_drawer_hit_total[5m])
            + rate(pmud_cpumcf_icw_req_drawer_hit_total[5m])
            + rate(pmud_cpumcf_icw_on_chip_drawer_hit_total[5m])
            + rate(pmud_cpumcf_icw_on_module_total[5m])
            + rate(pmud_cpumcf_icw_on_drawer_total[5m]))
            / (instance:pmud_cpumcf_l1_misses:rate5m > 0)
      - record: instance_source:pmud_cpumcf_l1_misses:ratio5m
        labels: {source: l4_remote}
        expr: |
          sum by (job, instance) (
              rate(pmud_cpumcf_dcw_off_drawer_total[5m])
            + rate(pmud_cpumcf_idcw_off_drawer_iv_total[5m])
            + rate(pmud_cpumcf_idcw_off_drawer_chip_hit_total[5m])
            + rate(pmud_cpumcf_idcw_off_drawer_drawer_hit_total[5m])
            + rate(pmud_cpumcf_icw_off_drawer_total[5m]))
            / (instance:pmud_cpumcf_l1_misses:rate5m > 0)
      - record: instance_source:pmud_cpumcf_l1_misses:ratio5m
        labels: {source: memory}
        expr: |
          sum by (job, instance) (
              rate(pmud_cpumcf_dcw_on_chip_memory_total[5m])
            + rate(pmud_cpumcf_dcw_on_module_memory_total[5m])
            + rate(pmud_cpumcf_dcw_on_drawer_memory_total[5m])
            + rate(pmud_cpumcf_dcw_off_drawer_memory_total[5m])
            + rate(pmud_cpumcf_icw_on_chip_memory_total[5m])
            + rate(pmud_cpumcf_icw_on_module_memory_total[5m])
            + rate(pmud_cpumcf_icw_on_drawer_memory_total[5m])
            + rate(pmud_cpumcf_icw_off_drawer_memory_total[5m]))
            / (instance:pmud_cpumcf_l1_misses:rate5m > 0)
      - record: instance:pmud_pai_operations:rate5m
        labels: {kind: crypto}
        expr: sum by (job, instance) (rate(pmud_perf_pai_crypto_operations_total[5m]))
      - record: instance:pmud_pai_operations:rate5m
        labels: {kind: nnpa}
        expr: sum by (job, instance) (rate(pmud_perf_pai_nnpa_operations_total[5m]))

      # Above 1, an uncapped partition uses processors that others leave idle.
      - record: instance:pmud_partition_entitlement_used:ratio5m
        expr: |
          sum by (job, instance) (rate(pmud_perf_partition_consumed_seconds_total[5m]))
            / (sum by (job, instance) (rate(pmud_perf_partition_entitled_seconds_total[5m])) > 0)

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
      - record: instance_pci:pmud_amdgpu_watts:rate5m
        expr: rate(pmud_amdgpu_energy_joules_total[5m])
      - record: instance_pci_cause:pmud_amdgpu_throttled:ratio5m
        expr: |
          rate(pmud_amdgpu_throttled_ticks_total[5m])
            / ignoring (cause) group_left () (rate(pmud_amdgpu_ticks_total[5m]) > 0)
      - record: instance_pci_block:pmud_amdgpu_busy:ratio5m
        expr: |
          rate(pmud_amdgpu_busy_ticks_total[5m])
            / ignoring (block) group_left () (rate(pmud_amdgpu_ticks_total[5m]) > 0)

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
        labels: {source: perf}
        expr: |
          sum by (job, instance) (rate(pmud_perf_memory_bytes_total[5m]))
          unless on (job, instance) instance_section:pmud_coverage:min5m{section="perf"} < 0.25
          unless on (job, instance) instance:pmud_memory_bytes:rate5m{source=~"uncore_imc|amd_umc"}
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
