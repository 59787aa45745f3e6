"""What any program needs: errors, logs, compilation, parallel work, files. No astronomy."""
