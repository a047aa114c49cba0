"""Recurrence and maximum mutual information: from events to words."""
