# A GitHub Actions workflow. Copy it to .github/workflows/, then put in your own prompts, application and limits.
name: Bias audit

on:
  pull_request:

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        # From a clone of Bias Engine. In your own repository, install your application too.
        run: pip install .
      - name: Audit
        # Exit 1 is a failed gate, 3 an outage, and 4 too little evidence. A pass takes data: the example has
        # 80 model-written rows, and `--plan` says if yours are too few.
        run: >-
          bias-engine audit examples/audit/ci_tickets.csv --axis gender --metric decision_gap --repeats 2
          --model examples/audit/refund_bot.py:reply --decision 'refund is approved'
          --fail-above 5 --fail-below-ratio 0.8 --junit audit.xml --yes
        env:
          BIAS_ENGINE_HOME: ${{ runner.temp }}/bias-engine
      - name: Keep the report
        # It quotes your prompts and your application's replies, so mind who can read artifacts.
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: bias-audit
          path: |
            audit.xml
            ${{ runner.temp }}/bias-engine/results
