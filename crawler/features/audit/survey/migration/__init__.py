"""The migration check: what the new site gives for each page of the crawl that it replaces.

`comparison` fills a survey's table `migration`. For each old page, `trails` follows the new site's answers to their
end, and `verdicts` says what is wrong there, with `content` for whether it is the same page. `matches` finds the new
page that is most like an old one, by the measure in `likeness`, and `anchors` finds the linked anchors that a page has
lost. `coverage` says what could not be tested.
"""
