"""Tables, plots and documents. This layer formats; the numbers come from the layers below."""
