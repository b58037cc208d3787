"""gpumuster-job: starts a rank for each GPU, and concludes."""
