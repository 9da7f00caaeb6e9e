# shellcheck shell=bash
# Completion for bash, and for zsh after bashcompinit. It takes its words from the program itself.

_lockstep_listed() { "${COMP_WORDS[0]}" list 2>/dev/null | awk "$1"; }

_lockstep() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choices
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --help | awk '/^Subcommands/ { on = 1; next } !NF { on = 0 } on { print $1 }')
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null | grep -E '^  -' | cut -c 1-40 | grep -oE -- '--[a-z_-]+')
  else
    # shellcheck disable=SC2016  # These are awk's fields.
    case $command:${COMP_WORDS[COMP_CWORD - 1]} in
      *:--dtype | *:-d) choices=$(_lockstep_listed '$1 == "types" { $1 = ""; print }') ;;
      *:--lossy) choices=$(_lockstep_listed '$1 == "formats" { $1 = ""; print }') ;;
      *:--op | *:-o) choices=$(_lockstep_listed '$1 == "operators" { $1 = ""; print }') ;;
      *:--collective) choices=$(_lockstep_listed '$1 == "collectives" { $1 = ""; print }') ;;
      *:--strategy) choices=$(_lockstep_listed '$1 == "strategies" { $1 = ""; print }') ;;
      *:--allreduce | check:[!-]* | prove:[!-]* | trace:[!-]* | bench:[!-]*)
        choices=$(_lockstep_listed '$2 == "yes" { print $1 }')
        ;;
    esac
  fi
  # shellcheck disable=SC2207  # No choice has a space, and zsh has no mapfile.
  COMPREPLY=($(compgen -W "${choices:-}" -- "$word"))
}

complete -o default -F _lockstep lockstep
