# Copy this to .github/workflows/lockstep.yml, and job.sh to ci/. Change the two lines that build and
# name your library. The runner needs Lockstep installed. Do not let pull requests from forks run on
# a machine of your own.
name: Lockstep
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
jobs:
  collectives:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Check out the base branch, or the commit before this push
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.event.before || github.sha }}
          path: base
      - name: Build both libraries
        run: for tree in . base; do make -C "$tree" build/libnccl.so.2; done
      - name: Check, time against the base, and push
        env:
          LIBRARY: build/libnccl.so.2
          BRANCH: ${{ github.head_ref || github.ref_name }}
          MUST_DETECT: 10%
          PUSHGATEWAY_URL: ${{ vars.PUSHGATEWAY_URL }}
          LOCKSTEP_PUSH_TOKEN: ${{ secrets.PUSHGATEWAY_TOKEN }}
        run: |
          AGAINST="nccl:base/$LIBRARY" BASELINES="$HOME/lockstep-baselines" ci/job.sh "nccl:./$LIBRARY" 8
      - name: Show the comparison
        if: always() && hashFiles('lockstep-out/comment.md') != ''
        run: cat lockstep-out/comment.md >>"$GITHUB_STEP_SUMMARY"
      - name: Keep the report, the JUnit file and failing cases
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: lockstep
          path: lockstep-out/
