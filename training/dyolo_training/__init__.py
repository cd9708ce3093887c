"""Training, export and quantisation of the models of dyolo_ros."""
