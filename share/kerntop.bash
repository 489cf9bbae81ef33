# shellcheck shell=bash
# bash completion for kerntop

_kerntop() {
  local word=${COMP_WORDS[COMP_CWORD]} choices='' index
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset $((index + 1)); fi
      return
    fi
  done
  case ${COMP_WORDS[COMP_CWORD - 1]} in
    -t | --tabs) choices='why stuck sched faults locks io memory' ;;
    -g | --group-by) choices='process thread comm cgroup file charged_cgroup lock type stack owner syscall error module' ;;
    -s | --sort) choices='stall_ns age_ns run_ns runnable_ns faults wait_ns contended bytes errors rss_bytes peak_rss_bytes held_bytes' ;;
    -p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
    --format) choices='text json csv folded html prometheus' ;;
    --io-source) choices='tracefs bpf' ;;
    -i | --input | -o | --output | --record | --cgroup)
      compopt -o filenames 2>/dev/null
      mapfile -t COMPREPLY < <(compgen -f -- "$word")
      return
      ;;
    -d | --delay | -n | --iterations | --time | --comm | --rows | --max-depth | --from | --to | --*-size | --*-limit) ;;
    *) choices=$("$1" --help | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*') ;;
  esac
  # In a list, only the last item is completed.
  mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$choices" -- "${word##*,}")
}

complete -F _kerntop kerntop
