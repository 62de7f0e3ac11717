"""What users call: a recipe and a job in, keyframes or an answer out."""
