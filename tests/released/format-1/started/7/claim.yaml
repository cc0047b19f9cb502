# The claim: at 1% loss on every plane, MRC keeps only about a third of its rate.
# Before the run: it holds if the share of goodput kept is in this range. Write each like 50%.
least: 23%
most: 43%
# After the run: true or false.
holds: false
