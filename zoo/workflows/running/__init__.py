"""What every command needs: its output folder, and its worker processes."""
