#!/usr/bin/env bash
# job.sh TARGET RANKS [LAUNCH_FLAG...]: checks a target, times it, compares it with earlier runs,
# and leaves results, a JUnit file and a report in lockstep-out/. Every step runs even if one fails.
#
#   BASELINES        a folder of earlier bench results that outlives the job
#   BRANCH           the label for metrics; a passing run of "main" becomes a baseline
#   PUSHGATEWAY_URL  where metrics go, if anywhere
#   CHECK_TIME       how long the check runs (default 2m)
#   MOST_BYTES       the largest message that is timed (default 1G)
set -uo pipefail
shopt -s nullglob extglob
target=$1 ranks=$2 out=lockstep-out status=0
shift 2
# The job exits with the lowest non-zero code of any step, so a violation outranks a failed push.
step() {
  lockstep "$@"
  local code=$?
  if ((code != 0 && (status == 0 || code < status))); then status=$code; fi
}
mkdir -p $out "${BASELINES:?name a folder for baselines}"
rm -f $out/{check,bench,compare}.json $out/{junit.xml,comment.md,report.html}

step check "$target" --ranks "$ranks" --time "${CHECK_TIME:-2m}" --json $out/check.json \
  --junit $out/junit.xml "$@"
step bench "$target" --ranks "$ranks" -b 8 -e "${MOST_BYTES:-1G}" -f 4 --json $out/bench.json "$@"

baselines=("$BASELINES"/*.json)
if ((${#baselines[@]} > 10)); then baselines=("${baselines[@]: -10}"); fi
if ((${#baselines[@]})); then
  step compare "${baselines[@]}" --to $out/bench.json --json $out/compare.json \
    --markdown $out/comment.md
fi
if [[ $status == 0 && ${BRANCH:-} == main ]]; then
  cp $out/bench.json "$BASELINES/$(date -u +%Y%m%dT%H%M%S).json"
fi

step report $out/@(check|bench|compare).json --html $out/report.html
if [[ -n ${PUSHGATEWAY_URL:-} ]]; then
  step export $out/@(check|bench).json --push "$PUSHGATEWAY_URL" --label "branch=${BRANCH:-}"
fi
exit $status
