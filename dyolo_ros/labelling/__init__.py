"""Model-labelled datasets from unlabelled recordings: frame selection, box fusion and COCO output."""
