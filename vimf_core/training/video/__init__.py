"""Training the video model: its clips, its data and the fine-tuning itself."""
