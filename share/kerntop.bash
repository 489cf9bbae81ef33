# shellcheck shell=bash
# bash completion for kerntop, made by scripts/generate

_kerntop() {
  local word=${COMP_WORDS[COMP_CWORD]} choices='' index
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset $((index + 1)); fi
      return
    fi
  done
  case ${COMP_WORDS[COMP_CWORD - 1]} in
    -t | --tabs) choices='why stuck sched faults locks io memory blame disk net resources sockets runtimes' ;;
    -p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
    --comm) ;;
    --cgroup) compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
    --container) ;;
    -u | --user) choices=$(compgen -u) ;;
    -d | --delay) ;;
    -n | --iterations) ;;
    --time) ;;
    --io-source) choices='tracefs bpf' ;;
    --table-size) ;;
    --buffer-size) ;;
    --page-limit) ;;
    --cost-ceiling) ;;
    --explain) choices=$(cd /proc && echo [0-9]*) ;;
    --format) choices='text json csv folded html prometheus incidents' ;;
    -o | --output) compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
    -g | --group-by) choices='process comm cgroup container user thread owner lock type stack file charged_cgroup syscall error module part holder culprit cause culprit_cgroup wait device lock_site operation endpoint direction concern role detail trouble socket peer gil_holder' ;;
    -s | --sort) choices='stall_ns cpu_wait_ns throttled_ns lock_wait_ns reclaim_ns fault_wait_ns io_wait_ns other_wait_ns work_ns idle_ns waiters age_ns threads run_ns runnable_ns sleep_ns uninterruptible_ns stopped_ns switches preemptions sleeps uninterruptible_sleeps max_runnable_ns system_ns faults wait_ns max_wait_ns contended min_wait_ns p25_ns p50_ns p75_ns p90_ns p99_ns acquired hold_ns max_hold_ns reads read_requested_bytes read_bytes read_errors writes write_requested_bytes write_bytes write_errors errors bytes rss_bytes peak_rss_bytes held_bytes peak_held_bytes anon_bytes file_bytes kernel_bytes allocated_bytes freed_bytes rss_growth_bytes used_bytes caused_ns victims requests in_flight sent_bytes received_bytes retransmits rtt_ns connections opened failed backlog unanswered_ns amount queued_bytes watched_ns lost_ns segments dropped max_backlog sockets paused_ns collecting_ns' ;;
    --rows) ;;
    --max-depth) ;;
    --first-tab) choices='why stuck sched faults locks io memory blame disk net resources sockets runtimes' ;;
    --config) compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
    -i | --input) compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
    --from) ;;
    --to) ;;
    --since) ;;
    --until) ;;
    --record) compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
    --record-limit) ;;
    *) choices='--tabs --pid --comm --cgroup --container --user --delay --iterations --time --no-commands --whole-commands --lock-holds --io-source --table-size --buffer-size --page-limit --cost-ceiling --keep-priority --explain --batch --format --json --output --log-incidents --group-by --sort --rows --cumulative --follow --max-depth --first-tab --hide-machine --config --input --from --to --since --until --record --record-limit --append --start --print --stop --check --help --version' ;;
  esac
  # In a list, only the last item is completed.
  mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$choices" -- "${word##*,}")
}

complete -F _kerntop kerntop
