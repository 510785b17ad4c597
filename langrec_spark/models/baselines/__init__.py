"""The rivals that an evaluation runs beside the models. Each gives the same table of lists as the model it rivals."""
