"""What any program needs: folders, processes, files of settings and addresses."""
