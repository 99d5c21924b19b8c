"""Reports: one self-contained HTML page, and the same tables as JSON and CSV.

table = Table("recall", "Recall by tier", ["tier", Column("recall", "Recall %")], [["plain", 99.5]], "A note.")
write_report(folder, "results", "Results", [table])  # results.html, results.json and results-recall.csv
"""
