#!/usr/bin/env bash
# job.sh TARGET RANKS [LAUNCH_FLAG...]: checks a target, holds its speed to the base branch's, and
# leaves results, a JUnit file and a report in lockstep-out/. Every step runs even if one fails.
#
#   AGAINST          the same target as built from the base branch; the two are timed side by side
#   BASELINES        a folder of earlier results that outlives the job. The report plots them, and
#                    without AGAINST they are the gate, which then sees far less on a busy machine
#   BRANCH           the label for metrics; a run of "main" that did not fail joins BASELINES
#   PUSHGATEWAY_URL  where metrics go, if anywhere
#   CHECK_TIME       how long the check runs (default 2m)
#   GATE_TIME        the most time for the gate (default 5m)
#   MUST_DETECT      the job exits 3 if a slowdown of this size could have been missed, such as 10%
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
mkdir -p $out ${BASELINES:+"$BASELINES"}
rm -f $out/{check,bench,gate,compare}.json $out/{junit.xml,comment.md,report.html}
history=()
if [[ -n ${BASELINES:-} ]]; then history=("$BASELINES"/*.json); fi
if ((${#history[@]} > 50)); then history=("${history[@]: -50}"); fi
sweep=("$target" --ranks "$ranks" -b 8 -e "${MOST_BYTES:-1G}" -f 4)
gate=(--markdown "$out/comment.md" ${MUST_DETECT:+--must-detect "$MUST_DETECT"})

step check "$target" --ranks "$ranks" --time "${CHECK_TIME:-2m}" --json $out/check.json \
  --junit $out/junit.xml "$@"
step bench "${sweep[@]}" --json $out/bench.json "$@"
status_before_gate=$status
if [[ -n ${AGAINST:-} ]]; then
  step bench "${sweep[@]}" --against "$AGAINST" --time "${GATE_TIME:-5m}" "${gate[@]}" \
    --json $out/gate.json "$@"
elif ((${#history[@]})); then
  step compare "${history[@]:${#history[@]}>10?-10:0}" --to $out/bench.json "${gate[@]}" \
    --json $out/compare.json
else
  echo "Speed was not judged, since there is neither AGAINST nor a stored run." | tee $out/comment.md
  if [[ -n ${MUST_DETECT:-} && $status == 0 ]]; then status=3; fi
fi
# A gate that could not decide exits 3. That run is stored too, since more baselines decide more.
if [[ $status_before_gate == 0 && $status == [03] && ${BRANCH:-} == main && -n ${BASELINES:-} ]]; then
  cp $out/bench.json "$BASELINES/$(date -u +%Y%m%dT%H%M%S).json"
fi

step report "${history[@]}" $out/@(check|bench|gate|compare).json --html $out/report.html
if [[ -n ${PUSHGATEWAY_URL:-} ]]; then
  step export $out/@(check|bench).json --push "$PUSHGATEWAY_URL" --label "branch=${BRANCH:-}"
fi
exit $status
