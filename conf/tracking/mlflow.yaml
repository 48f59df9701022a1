# Log to MLflow: MLFLOW_TRACKING_URI, or else ./mlflow.db
enabled: true
