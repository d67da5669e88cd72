"""What each command's `--help` ends with."""

EXAMPLES = {
    "crawl": [
        "crawler crawl example.org --max-pages 500",
        "crawler crawl example.org/docs/ --scope prefix --extract markdown --every daily",
        "crawler crawl example.org --exclude /tag/ --field price=.price --dry-run",
        "crawler crawl localhost:8000 --check-files --fail-on broken",
    ],
    "scrape": ["crawler scrape example.org/a --extract markdown --format text", "crawler scrape example.org"],
    "shell": ["crawler shell example.org/a", "crawler shell example.org/a --name shop -c 'page.first(\"h1\")'"],
    "export": [
        "crawler export -o pages.csv --fields url,status,title",
        "crawler export --items --key sku -o products.parquet",
        "crawler export --format markdown -o corpus",
        "crawler export --format chunks -o chunks.jsonl",
        "crawler export -o site.warc.gz",
    ],
    "report": [
        "crawler report broken",
        "crawler report all -o audit.html",
        "crawler report all --fail-on broken,no_title --baseline known.json -o audit.xml",
        "crawler report inlinks --url example.org/a",
    ],
    "search": ["crawler search opening hours", "crawler search '\"write ahead\" -mysql' --path /docs/"],
    "reindex": ["crawler reindex --boost /docs/=2 --boost /archive/=0.3 --synonyms 'k8s, kubernetes'"],
    "reparse": ["crawler reparse --extract tables --field price=.price"],
    "retry": ["crawler retry", "crawler retry --status 404 --match /blog/"],
    "diff": ["crawler diff --old 3 --new 7"],
    "prune": ["crawler prune --keep-versions 3 --older-than 90d"],
    "watch": ["crawler watch add example.org/kettle --selector .price", "crawler watch run"],
}
