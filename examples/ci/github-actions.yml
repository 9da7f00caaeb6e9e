# Copy this to .github/workflows/lockstep.yml, and job.sh to ci/. The runner needs Lockstep
# installed. Do not let pull requests from forks run on a machine of your own.
name: Lockstep
on:
  push:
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
      - name: Check, time, compare and push
        env:
          BRANCH: ${{ github.ref_name }}
          PUSHGATEWAY_URL: ${{ vars.PUSHGATEWAY_URL }}
          LOCKSTEP_PUSH_TOKEN: ${{ secrets.PUSHGATEWAY_TOKEN }}
        run: BASELINES="$HOME/lockstep-baselines" ci/job.sh nccl 8
      - name: Show the comparison
        if: always() && hashFiles('lockstep-out/comment.md') != ''
        run: cat lockstep-out/comment.md >>"$GITHUB_STEP_SUMMARY"
      - name: Keep the report, the JUnit file and failing cases
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: lockstep
          path: lockstep-out/
