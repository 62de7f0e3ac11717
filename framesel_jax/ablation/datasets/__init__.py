"""Lists of questions: manifests with their rows and cells, and one file for each benchmark."""
