"""What jobs/sweep.sh does: tests every node of a busy cluster once, as each comes free."""
