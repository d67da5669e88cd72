"""How likely each passage of a page is to be main content. `scripts/train_main_content.py` makes the model.

    boxes.py       The page as a tree of boxes, whose leaves are its passages.
    cues.py        A first guess, from the words of class names and of short passages.
    subject.py     Which passages are like the page's title and description.
    features.py    What is known of each passage, and how the first guess sees its surroundings.
    forest.py      Boosted trees, which turn those features into a chance.
    model.py       Loads `model.json`, and runs these steps.
    choice.py      Which passages to keep, given their chances, so that the result also reads well.

All of this is a measured hot path, so it works on whole columns: lists with a value for each box or passage.
"""
