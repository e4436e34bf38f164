# One pod that holds all four stages.
allInOne: true
autoscaling:
  mode: none
