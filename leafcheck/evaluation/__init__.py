"""Labelled results in; AUROC, recall and mistakes out."""
